"""The way in on AWS: what the Lambda handlers and the Glue jobs do, and what a laptop asks of them."""
