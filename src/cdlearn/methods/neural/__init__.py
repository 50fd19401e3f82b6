"""The paper's evidence network, and any LightningModule as a method."""
