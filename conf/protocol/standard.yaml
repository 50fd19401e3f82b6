_target_: cdlearn.Protocol
