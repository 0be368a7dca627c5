"""What a returning shopper is likely to want again."""
