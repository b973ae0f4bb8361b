library(mclust)

# Positive where two groups fit better than one. Both models have correlated indicators, and the
# two groups share their covariances or have their own, whichever fits better.
bic <- function(data) {
  one <- mclustBIC(data$indicators, G = 1, modelNames = "EEE", verbose = FALSE)
  two <- mclustBIC(data$indicators, G = 2, modelNames = c("EEE", "VVV"), verbose = FALSE)
  c(bic_gain = max(two, na.rm = TRUE) - max(one))
}
