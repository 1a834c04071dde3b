"""Finding where rules depart from their network, and so must not be trusted."""
