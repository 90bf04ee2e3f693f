# The classes and topics are those of the EpiQAL paper (Wei et al.); the descriptions are this project's.
Surveillance and Descriptive Epidemiology:
  Frequency measures and standardization: How common a disease is, as prevalence, incidence or a rate, and how rates are adjusted so that populations compare fairly.
  Time, place and person patterns, seasonality and clustering: When, where and in whom cases occur, such as trends, seasons, hot spots, age and sex.
  Aberration and outbreak detection: Noticing that counts or positivity have risen above what is expected, by baselines and alarm limits.
  System performance, deduplication and record linkage: How fully and how fast a reporting system captures cases, and how records from several sources are matched.
Outbreak Investigation and Field Response:
  Diagnostic verification, field case definitions and line lists: Who counts as a case in an outbreak, how the laboratory confirms it, and how cases are listed.
  Event-specific attack rates and epidemic curves: The share of each group that fell ill in one outbreak, and what the timing of onsets shows.
  Outbreak hypothesis mapping and source attribution: Tracing an outbreak to its source or chain of spread, from interviews, samples or genomes.
  Immediate control and situation reporting: What was done at once to stop an outbreak, and how its course was reported.
Determinants and Exposures:
  Contextual determinants of exposure: How behaviour, work, housing, poverty and environment decide who is exposed.
  Transmission modes and contact patterns: The routes by which an infection spreads, and who mixes with whom.
  Exposure-response interpretation: How an outcome changes with the amount of an exposure, and how that amount was measured.
  Zoonotic and One Health interfaces, reservoirs and vectors: The animals and insects that harbour or carry a pathogen, and where they meet people.
Susceptibility and Immunity:
  Susceptibility stratification and special populations: Which groups, such as children, pregnant women or the chronically ill, are infected more easily.
  Serology and correlates of protection: What antibody surveys show of past infection, and which immune markers go with protection.
  Protection effectiveness, waning, reinfection and immune escape: How well vaccine doses or past infection protect, for how long, and against which strains.
  Severity risk and prognostic factors: Who, once infected, goes on to complications, hospital or death.
Modeling, Methods, and Evaluation:
  Transmission modeling and inference: Models that estimate how an infection spreads, such as its reproduction number.
  Real-time debiasing and delay adjustment: Correcting the latest counts for cases that are reported late or never.
  Study design and causal effects: How a trial or observational study was set up, and which measure of effect it yields.
  Measurement and bias handling: Test accuracy, confounding, selection, weighting and sample size, and what was done about them.
  Program performance and impact evaluation: Whom a control programme reached, how well it was run, and how much disease it averted.
Projections and Forecasts:
  Near-term forecasting: Predictions for the coming days or weeks, with their uncertainty.
  Scenario projections: What would happen in the longer run if policy, behaviour or immunity changed in a stated way.
  Forecast evaluation and model combination: Scoring predictions against what happened, and pooling several models.
  Decision-oriented forecasting and risk communication: Turning a prediction into a trigger for action, and explaining its risk to those who decide.
