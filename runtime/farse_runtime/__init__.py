"""All that a device needs to run an exported network."""

import os

# Both runtimes report usage as they are imported, and every import of them passes through here first.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
