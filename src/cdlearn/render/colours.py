"""The colours of the figures, and of the methods in MLflow's charts."""

# Okabe and Ito's, which colour-blind readers can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
LIGHT_GREY = "#BDBDBD"
GREY = "#8C8C8C"
INK = "#222222"
COLOURS = (RED, BLUE, GREEN, ORANGE, PURPLE, SKY, INK, GREY)

# Paul Tol's muted and light ones, for experiments with more methods.
FURTHER_COLOURS = (
    "#332288",
    "#999933",
    "#882255",
    "#44AA99",
    "#DDCC77",
    "#AA4499",
    "#117733",
    "#EE8866",
    "#99DDFF",
)

# MLflow's charts have a white or a nearly black ground, and these show on both.
ON_ANY_GROUND = (
    *(RED, BLUE, GREEN, ORANGE, PURPLE, SKY, "#8E6BD6", GREY),
    *("#999933", "#C2456B", "#44AA99", "#A9744F", "#AA4499", "#5BA632", "#EE8866", "#6F86B5"),
)
