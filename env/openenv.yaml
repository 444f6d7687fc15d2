spec_version: 1
name: lost_update
type: space
runtime: fastapi
app: lost_update_env.server:app
port: 8000
