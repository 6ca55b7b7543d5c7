"""`railsight compile`."""


def compile_kernels() -> None:
    """Compile the kernels for this machine now, so that the first real run starts at once.

    They are kept beside the package, or in the user's cache folder if that is read-only. NUMBA_CACHE_DIR chooses
    another place.
    """
    from ...pipeline import Config
    from ...stages.core.compiled import KERNELS
    from ..live.warmup import rehearse
    from ..logs import configure_logging
    from ..rehearsal import rehearsals
    from ..replay.playback import announce_compiling

    configure_logging(json=False)
    with announce_compiling():
        rehearse(rehearsals(Config(), with_line=True, with_packets=True))
    folder = KERNELS[0].stats.cache_path
    print("The kernels are compiled." if folder else "The kernels cannot be kept; set NUMBA_CACHE_DIR to a folder.")
    if not folder:
        raise SystemExit(1)
