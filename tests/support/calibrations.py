"""A whole calibration with plausible numbers, for tests that need no bench."""

import numpy as np

from phasescope import optics

SIZES = {"small": ((64, 64), (256, 256), 100e3), "full": ((256, 256), (1002, 1004), 400e3)}


def example_calibration(size="small", **geometry_changes):
    object_shape, camera_shape, defocus_um = SIZES[size]
    grey = np.linspace(0, 1, 256)
    across = np.linspace(-1, 1, 9)
    beam = np.exp(-0.2 * (across[:, None] ** 2 + (across - 0.1) ** 2))
    beam /= float(optics.BeamProfile(nodes=beam.tolist()).image(camera_shape).mean())
    geometry = optics.Geometry(
        object_shape=object_shape,
        camera_shape=camera_shape,
        wavelength_um=0.6328,
        camera_pixel_um=8,
        pitch_um=(15.8, 15.8),
        defocus_um=defocus_um,
        centre_px=(camera_shape[0] / 2 + 2.3, camera_shape[1] / 2 - 3.6),
        rotation_deg=0.8,
    )
    camera = optics.CameraResponse(
        em_gain=100,
        offset=500,
        read_noise=10,
        counts_per_photon=25,
        excess_noise=2,
        dark_photons=0.005,
    )
    return optics.Calibration(
        bench="example",
        simulated=True,
        settings=optics.CameraSettings(shape=camera_shape),
        responses=(camera,),
        flux=optics.FluxTable(
            points=tuple(
                optics.FluxPoint(optical_density=density, photons_per_ms=300 / 10**density)
                for density in range(5)
            )
        ),
        settling=optics.Settling(wait_ms=50),
        slm=optics.SlmResponse(
            phase_rad=(2.5 * grey**1.2).tolist(), amplitude=(1 - 0.05 * grey).tolist()
        ),
        geometry=geometry.replace(**geometry_changes),
        beam=optics.BeamProfile(nodes=beam.tolist()),
    )
