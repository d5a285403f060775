//! What this process counts, for Prometheus.
//!
//! No label takes its value from a request's text, so the number of series is bounded.

use std::sync::LazyLock;

use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder, core::Collector,
};

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the metrics' names are valid and distinct"));

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub latency: HistogramVec,
    pub long_polls: IntGauge,
    pub revision: IntGauge,
    pub database_up: IntGauge,
    pub suspended: IntGauge,
    pub listening: IntGauge,
    pub notifications: IntCounter,
    pub expiry: IntGaugeVec,
}

impl Metrics {
    /// All of them, in Prometheus's text format.
    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }

    fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("roster".to_owned()), None)?;
        let gauge = |name, help| added(&registry, IntGauge::new(name, help));
        let requests = Opts::new("http_requests_total", "Requests answered");
        let latency = HistogramOpts::new(
            "http_request_duration_seconds",
            "Time taken to answer, long polls left out",
        );
        let notifications = IntCounter::new(
            "database_notifications_total",
            "Notifications heard from PostgreSQL",
        );
        let expiry = Opts::new(
            "certificate_expiry_timestamp_seconds",
            "When the served certificate and its private CA expire",
        );
        Ok(Self {
            requests: added(
                &registry,
                IntCounterVec::new(requests, &["method", "route", "status"]),
            )?,
            latency: added(&registry, HistogramVec::new(latency, &["method", "route"]))?,
            long_polls: gauge("long_polls", "Syncs that are waiting for news")?,
            revision: gauge("revision", "The revision that the database last had")?,
            database_up: gauge("database_up", "Whether the database answers")?,
            suspended: gauge("suspended", "Whether leases are suspended until `recover`")?,
            listening: gauge(
                "database_listening",
                "Whether PostgreSQL's notifications are being heard",
            )?,
            notifications: added(&registry, notifications)?,
            expiry: added(&registry, IntGaugeVec::new(expiry, &["certificate"]))?,
            registry,
        })
    }
}

fn added<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> prometheus::Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
