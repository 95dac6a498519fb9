"""`vestnik demo`: runs Vestnik's processes against private servers, with a sample scenario."""


class DemoError(Exception):
    """A fatal error in the demo. The message is shown to the user without a traceback."""
