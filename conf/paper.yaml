# Plain hARTM as in the paper and in BigARTM: a random start, a fixed number of passes, absolute coefficients.
levels: [10, 30]
init: random
algorithm: offline
passes: 20
tolerance: 0
holdout: 0
document_tolerance: 0
repeat_limit: 0
phrases: false
phi_smoothing: 0
decorrelation: 0
parent_weight: 1
hierarchy_sparsing: {tau: 10000, after: 5}
