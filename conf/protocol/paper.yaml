_target_: cdlearn.experiment.protocols.paper.PaperProtocol
