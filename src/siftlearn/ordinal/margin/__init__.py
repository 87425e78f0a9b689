"""The rating SVM's programme, and its solvers."""
