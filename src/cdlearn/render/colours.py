"""The colours of the figures, and of the methods in MLflow's charts."""

# Okabe and Ito's, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
LIGHT_GREY, GREY, INK = "#BDBDBD", "#8C8C8C", "#222222"
COLOURS = (RED, BLUE, GREEN, ORANGE, PURPLE, SKY, INK, GREY)

# Paul Tol's muted and light ones, for experiments with more methods.
FURTHER_COLOURS = ("#332288", "#999933", "#882255", "#44AA99", "#DDCC77", "#AA4499", "#117733", "#EE8866", "#99DDFF")
