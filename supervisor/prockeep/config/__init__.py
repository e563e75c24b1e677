"""The files that users write: settings, service definitions and dotenv files."""
