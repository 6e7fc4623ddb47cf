"""The CDK stacks, and the packaging of what they run. docs/operations/deploy.md is the guide."""
