"""Starting the service's processes: the API, the workers, and Redis or its fork Valkey."""
