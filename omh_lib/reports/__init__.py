"""Reports, each made from run folders alone."""
