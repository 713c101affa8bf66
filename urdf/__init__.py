"""The bundled arms."""
