"""Errors by whose mistake they are. Any other exception is a bug, and is left to surface."""


class InputError(ValueError):
    """A user's mistake. The message is one line that names the file, row or option."""


class AlreadyFinished(InputError):
    """The output holds this very work, finished. A script that is run again can go on to its next stage."""


class VideoError(InputError):
    """A video or picture that cannot be read."""


class OutsideVideo(InputError):
    """A time at which a video has no frame."""


class RequestError(InputError):
    """A request to a model's server that failed, retries included."""


class Stopped(Exception):
    """The job was asked to stop, and has saved its work."""


# These end one episode or one video, and say nothing about the policy.
EPISODE_FAILURES = (VideoError, RequestError)


class ToolError(Exception):
    """A policy's mistake. The policy is shown the message, so it should say how to mend the call."""
