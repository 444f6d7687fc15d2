"""How a store's tools look: their names, words and results. The store behind them is the same."""
