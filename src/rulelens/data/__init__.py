"""Tables, built-in data sets, text features, feature selection and lecture ingestion."""
