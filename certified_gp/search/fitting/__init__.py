"""Hyperparameters estimated from data. Nothing here is certified: later proofs are about the values found.

For the fit, each column is scaled to run from 0 to 1, and the observations to have mean 0 and variance 1.
Values are rounded in those units, so a shift or a change of scale in any column, or in y, changes no pick.
The mean has a standard normal prior. The others are log-normal:

- A length scale, among d columns, has the median 0.3 √d, and its logarithm the standard deviation 1.
- The kernel's variance has the median 1, and its logarithm the standard deviation 1.
- The noise variance has the median 0.02, and its logarithm the standard deviation 1.5.

Until two observations differ there is nothing to fit, so the problem's own kernel and noise are used, and
each pick is the candidate about which least is known. After that a fit follows each new observation,
starting from the last fit. Past 100 observations it waits until the data have grown by 2%, and past 400
sites it uses an even sample of them. A correction always brings a new fit.
"""
