"""The symbols of the scalar equations. N(m, v) has variance v, and a site is exp(-a x^2/2 + b x)."""

import sympy as sp

m, v = sp.symbols("m v")  # a marginal of the approximation q
a, b = sp.symbols("a b")  # a site
mc, vc = sp.symbols("mc vc")  # the cavity: q divided by the site
mean, variance = sp.symbols("mean variance")  # the tilted moments: of the cavity times the true factor
Z, d1, d2, dv = sp.symbols("Z d1 d2 dv")  # the tilted mass, and log Z derived in mc, twice in mc, and in vc
alpha_k, beta_k = sp.symbols("alpha_k beta_k")  # of constraint k
P, others = sp.symbols("P others")  # the probability that all constraints hold, and all but constraint k

mu1, mu2, V11, V12, V22 = sp.symbols("mu1 mu2 V11 V12 V22")  # of the pair f(x), f(x*)
s, alpha, beta = sp.symbols("s alpha beta")  # of their difference
covariance, variance2 = sp.symbols("covariance variance2")  # with mean and variance, its tilted moments

new, old = sp.symbols("new old", positive=True)
eps, mu, eta, z = sp.symbols("eps mu eta z")

# Task 0 is the objective and tasks 1 to K the constraints. There are M sampled minimisers.
K, M, i, j = sp.symbols("K M i j", integer=True)
variances, conditioned = sp.IndexedBase("v"), sp.IndexedBase("vstar")
TASKS, SAMPLES = (i, 0, K), (j, 0, M - 1)
