"""Kafka and Redis: topics, the Faust agents, the session store and replay."""
