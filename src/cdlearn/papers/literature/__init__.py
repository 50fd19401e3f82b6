"""Our scores on the standard benchmark beside those that other papers print."""
