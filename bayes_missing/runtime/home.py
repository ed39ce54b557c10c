"""Let PyMC load where the home folder is read-only, as it is in many containers."""

import atexit
import os


def provide_compile_folder() -> None:
    """Give PyTensor a temporary folder if it could not make its own, and has been given none."""
    home, flags = os.path.expanduser("~"), os.environ.get("PYTENSOR_FLAGS", "")
    usual = os.path.join(home, ".pytensor")
    needed = usual if os.path.exists(usual) else home
    is_usable = os.path.isdir(needed) and os.access(needed, os.W_OK)
    is_configured = "PYTENSORRC" in os.environ or os.path.exists(f"{usual}rc")
    if is_usable or is_configured or "compiledir" in flags:
        return
    import shutil
    import tempfile

    try:
        folder = tempfile.mkdtemp(prefix="pytensor-")
    except OSError:  # nothing is writable, and only PyMC need say so
        return
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={folder}".lstrip(",")
