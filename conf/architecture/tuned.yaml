# Stands for the winner of 'rulelens tune' on each job's data set and feature selection.
{}
