name: phasescope
display_name: phasescope
