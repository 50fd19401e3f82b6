"""Other people's methods behind our interface: any object with `fit`, and any LightningModule."""
