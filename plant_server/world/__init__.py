"""What happens in a tick: actuators, references, weather, sensors and injected faults."""
