"""Reading XML and xacro, and finding what they name. Quick to import, for the sake of the xacro worker."""
