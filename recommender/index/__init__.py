"""What a model knows about a shop: graphs, baskets, popularity and the catalog, as arrays that can grow."""
