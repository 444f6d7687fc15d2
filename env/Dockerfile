# The OpenEnv server alone, with no torch. Build it with this folder as the context.
FROM python:3.11-slim
RUN pip install --no-cache-dir "openenv==0.10.0" "starlette>=1.11" pyyaml markdown-it-py packaging detect-secrets \
    && useradd --create-home --uid 1000 player
USER player
WORKDIR /home/player
COPY lost_update_env lost_update_env
EXPOSE 8000
CMD ["uvicorn", "lost_update_env.server:app", "--host", "0.0.0.0", "--port", "8000", "--ws-max-size", "4194304"]
