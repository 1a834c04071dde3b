name: tic_tac_toe
