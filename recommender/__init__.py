"""The recommender as a library: no Kafka, Redis or sockets."""
