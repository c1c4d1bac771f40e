"""Takes the controller to an embedded Linux target: bundles, deployment and remote flights."""
