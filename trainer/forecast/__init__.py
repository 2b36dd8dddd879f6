"""Training, scoring and replaying grade forecasts. Replaying does without the slow imports of training."""
