//! Six synthetic stress scenarios, generated for a mandate's assets. Each is two days: a warm-up, then a crisis.

mod generator;
mod noise;
mod parameters;

pub use noise::DEFAULT_SEED;
#[cfg(test)]
pub use noise::NoiseGenerator;
pub use parameters::StressScenario;
