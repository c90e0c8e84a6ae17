"""A calibration in words."""

from ...optics import Calibration, CameraResponse, Geometry


def summarise(calibration: Calibration) -> list[tuple[str, str]]:
    rows = [
        (f"Camera at EM gain {response.em_gain:g}", _camera(response))
        for response in calibration.responses
    ]
    for point in calibration.flux.points if calibration.flux else ():
        meter = f"; {point.power_w:.3g} W at the meter" if point.power_w else ""
        flux = f"{point.photons_per_ms:.4g} photons a pixel and ms{meter}"
        rows.append((f"Flux at OD {point.optical_density:g}", flux))
    if calibration.flux and (efficiency := calibration.flux.efficiency):
        rows.append(("Power meter", f"the camera detects {efficiency:.1%} of its photons"))
    if calibration.settling:
        rows.append(("SLM settling", f"{calibration.settling.wait_ms:.0f} ms"))
    if slm := calibration.slm:
        rows.append(("SLM phase", f"{slm.phase_rad[-1]:+.3f} rad at grey 255"))
        least, most = min(slm.amplitude) ** 2, max(slm.amplitude) ** 2
        rows.append(("SLM transmission", f"{least:.1%} to {most:.1%} of grey 0's"))
        rows.append(("Sign of the phase", "stated" if calibration.sign_verified else "unverified"))
    if calibration.geometry:
        rows += _geometry(calibration.geometry)
    if calibration.beam:
        nodes = [node for row in calibration.beam.nodes for node in row]
        rows.append(("Beam", f"{min(nodes):.0%} to {max(nodes):.0%} of its mean"))
    return rows


def _camera(response: CameraResponse) -> str:
    return (
        f"{response.counts_per_photon:.4g} counts a photon; offset {response.offset:.1f} and "
        f"read noise {response.read_noise:.3g} counts; excess noise {response.excess_noise:.2f}"
    )


def _geometry(geometry: Geometry) -> list[tuple[str, str]]:
    y, x = geometry.centre_px
    mirrored = "mirrored and " if geometry.mirrored else ""
    place = f"centre at row {y:.2f}, column {x:.2f}; {mirrored}turned {geometry.rotation_deg:.2f}°"
    return [
        ("Object on the camera", place),
        ("Object pixel", "{:.3f} × {:.3f} µm at the camera".format(*geometry.pitch_um)),
        ("Defocus", f"{geometry.defocus_um / 1000:+.2f} mm"),
    ]
