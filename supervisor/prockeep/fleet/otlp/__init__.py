"""OpenTelemetry logs over HTTP."""
