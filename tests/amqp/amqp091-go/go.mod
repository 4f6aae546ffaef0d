// Pins the module whose own tests test_amqp091_go.py runs.
module amqp091-go-tests

go 1.20

require (
	github.com/rabbitmq/amqp091-go v1.17.0 // indirect
	go.uber.org/goleak v1.3.0 // indirect
)
