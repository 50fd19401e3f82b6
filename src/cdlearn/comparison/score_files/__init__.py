"""Read tables of scores as papers and toolkits publish them."""
