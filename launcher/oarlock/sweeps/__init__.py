"""Many runs from one command line, here or on a cluster, under one parent run."""
