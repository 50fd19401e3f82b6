_target_: cdlearn.experiment.protocols.fair.FairProtocol
