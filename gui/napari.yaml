name: phasescope
display_name: phasescope
categories: [Acquisition, Image Processing, Measurement]
contributions:
  commands:
    - id: phasescope.bench
      title: Run the bench
      python_name: phasescope.gui.plugin:bench_widget
    - id: phasescope.reconstruct
      title: Reconstruct phase from a z-stack
      python_name: phasescope.gui.plugin:reconstruct_widget
    - id: phasescope.measure
      title: Measure phase
      python_name: phasescope.gui.plugin:measure_widget
    - id: phasescope.read
      title: Read a phasescope run or result
      python_name: phasescope.gui.plugin:reader_for
    - id: phasescope.sample
      title: A simulated z-stack and its phase
      python_name: phasescope.gui.plugin:simulated_stack
  widgets:
    - command: phasescope.bench
      display_name: Bench application
    - command: phasescope.reconstruct
      display_name: Reconstruct phase
    - command: phasescope.measure
      display_name: Measure phase
  readers:
    - command: phasescope.read
      filename_patterns: ["*.zarr"]
      accepts_directories: true
  sample_data:
    - command: phasescope.sample
      key: simulated-cells
      display_name: Cells on the simulated bench (z-stack and phase)
