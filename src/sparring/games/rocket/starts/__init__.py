"""Where the ball and the cars begin. A setter draws M scenes of C cars from their matches' random numbers."""
