//! The `plaitmq` command.

mod serve;
mod settings;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Buffers are freed on other threads than made them, which this handles well.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One broker for the clients of ActiveMQ, RabbitMQ and RocketMQ.
#[derive(Parser)]
#[command(name = "plaitmq", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker
    Serve(settings::Args),
    /// Measure any AMQP 0-9-1 broker, checking for loss, duplicates and order
    Bench(plaitmq_bench::Args),
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    let outcome = match command {
        Command::Serve(args) => args.resolve().and_then(serve::run),
        Command::Bench(args) => plaitmq_bench::run(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
