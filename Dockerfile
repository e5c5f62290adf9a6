FROM python:3.11-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/scanledger && /opt/scanledger/bin/pip install --no-cache-dir --require-hashes -r requirements.txt
COPY . .
RUN /opt/scanledger/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.11-slim
COPY --from=build /opt/scanledger /opt/scanledger
RUN useradd --system --create-home scanledger
USER scanledger
WORKDIR /home/scanledger
ENV PATH=/opt/scanledger/bin:$PATH PYTHONUNBUFFERED=1
EXPOSE 8000
CMD ["sh", "-c", "scanledger manage migrate && exec uvicorn scanledger.asgi:application --host 0.0.0.0 --lifespan off"]
