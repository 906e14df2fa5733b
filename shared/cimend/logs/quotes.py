"""Finding a model's quote in a log. Text that recurs, such as a test's name, means the place where the job failed."""


def nearest(log: bytes, wanted: bytes, failed_at: int) -> int | None:
    """Returns the offset of the occurrence that is closest to this one."""
    found = (log.find(wanted, failed_at), log.rfind(wanted, 0, failed_at + len(wanted)))
    return min((at for at in found if at >= 0), key=lambda at: abs(at - failed_at), default=None)
