"""The `edgeaq web` process: the dashboard, the API, metrics, HTTP devices and the delivery of alerts."""
