"""Variables as frameworks and vendors name them, with made-up secrets, and the example env files of common stacks.

The benchmark and the tests both measure masking with these.
"""

import base64
import random
import re
import string
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tests.support.commands import shared_files

_ALPHANUMERIC = string.ascii_letters + string.digits

# Under each of these, any kind of generated value may stand.
_NAMES = """
    ACCESS_TOKEN ACTIVE_RECORD_ENCRYPTION_DETERMINISTIC_KEY ACTIVE_RECORD_ENCRYPTION_KEY_DERIVATION_SALT
    ACTIVE_RECORD_ENCRYPTION_PRIMARY_KEY ADMIN_JWT_SECRET AIRFLOW__CORE__FERNET_KEY AIRFLOW__WEBSERVER__SECRET_KEY
    _AIRFLOW_WWW_USER_PASSWORD ALGOLIA_ADMIN_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN API_TOKEN_SALT APP_KEY
    APP_SECRET ARM_CLIENT_SECRET ARTIFACTORY_CREDS_PSW AUTH_SALT AUTH_SECRET AUTH0_CLIENT_SECRET
    AWS_BEARER_TOKEN_BEDROCK
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET AZURE_DEVOPS_EXT_PAT AZURE_OPENAI_KEY AZURE_STORAGE_KEY
    BETTER_AUTH_SECRET BORG_PASSPHRASE BROWSERSTACK_ACCESS_KEY BUILDKITE_AGENT_TOKEN BW_SESSION CARGO_REGISTRY_TOKEN
    CI_JOB_TOKEN CI_REGISTRY_PASSWORD CIRCLE_TOKEN CLERK_SECRET_KEY CLOUDFLARE_API_TOKEN CODECOV_TOKEN
    CONSUL_HTTP_TOKEN CONTENTFUL_ACCESS_TOKEN COSMOS_PRIMARY_KEY COVERALLS_REPO_TOKEN CRON_SECRET CSC_KEY_PASSWORD
    CYPRESS_RECORD_KEY DATABRICKS_TOKEN DB_PASS DB_PASSWORD DB_PW DD_API_KEY DD_APP_KEY DEVISE_PEPPER
    DIGITALOCEAN_ACCESS_TOKEN DISCORD_BOT_TOKEN DJANGO_SECRET_KEY DJANGO_SUPERUSER_PASSWORD DOCKERHUB_TOKEN
    DOPPLER_TOKEN DOTENV_PRIVATE_KEY_PRODUCTION ELASTIC_PASSWORD EMAIL_HOST_PASSWORD ENCRYPTION_KEY ERLANG_COOKIE
    FASTLANE_PASSWORD FIREBASE_TOKEN FLY_API_TOKEN GEM_HOST_API_KEY GEMINI_API_KEY GF_SECURITY_ADMIN_PASSWORD GH_TOKEN
    GITHUB_PAT GITLAB_TOKEN GOOGLE_CLIENT_SECRET GPG_PASSPHRASE HASURA_GRAPHQL_ADMIN_SECRET HCLOUD_TOKEN HEROKU_API_KEY
    HF_TOKEN HONEYCOMB_WRITEKEY JWT_SIGNING_KEY KAGGLE_KEY KC_DB_PASSWORD KEYSTORE_PASS LOCKBOX_MASTER_KEY MAIL_PASSWORD
    MAILGUN_SECRET MAPBOX_ACCESS_TOKEN MEILI_MASTER_KEY MINIO_ROOT_PASSWORD MONGO_INITDB_ROOT_PASSWORD MSSQL_SA_PASSWORD
    MYSQL_PWD MYSQL_ROOT_PASSWORD N8N_ENCRYPTION_KEY NETLIFY_AUTH_TOKEN NEW_RELIC_LICENSE_KEY NEXTAUTH_SECRET
    NGROK_AUTHTOKEN NODE_AUTH_TOKEN NPM_CONFIG__AUTH OP_SERVICE_ACCOUNT_TOKEN OP_SESSION_my OPENAI_API_KEY
    ORG_GRADLE_PROJECT_signingPassword OS_PASSWORD OTP_SECRET PAGERDUTY_ROUTING_KEY PAYPAL_CLIENT_SECRET PGPASSWORD
    PINECONE_API_KEY POETRY_PYPI_TOKEN_PYPI POSTGRES_PASSWORD POSTMARK_SERVER_TOKEN PULUMI_CONFIG_PASSPHRASE
    PUSHER_APP_SECRET RABBITMQ_DEFAULT_PASS RAILS_MASTER_KEY REDIS_PASSWORD REDISCLI_AUTH RESEND_API_KEY
    RESTIC_PASSWORD SECRET_KEY SECRET_KEY_BASE SENDGRID_API_KEY SENTRY_AUTH_TOKEN SESSION_SECRET SHOPIFY_API_SECRET
    SLACK_SIGNING_SECRET SMTP_PASS SNYK_TOKEN SONAR_TOKEN SOPS_AGE_KEY SPRING_DATASOURCE_PASSWORD SSHPASS STRIPE_KEY
    STRIPE_WEBHOOK_SECRET SUPABASE_SERVICE_ROLE_KEY TELEGRAM_BOT_TOKEN TF_TOKEN_app_terraform_io TF_VAR_db_password
    TS_AUTHKEY TURBO_TOKEN TWILIO_AUTH_TOKEN TWINE_PASSWORD UPSTASH_REDIS_REST_TOKEN VAPID_PRIVATE_KEY VAULT_SECRET_ID
    VAULT_TOKEN VERCEL_TOKEN WANDB_API_KEY WORDPRESS_NONCE_SALT
"""

# In these, the secret is a part of the value.
_TEMPLATES = {
    "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "postgresql+psycopg2://airflow:{}@postgres/airflow",
    "ALCHEMY_URL": "https://eth-mainnet.example/v2/{}",
    "APP_KEYS": "{},Zk3vQ9xT1mB7cL5nR2wY8h",
    "AZURE_STORAGE_CONNECTION_STRING": "DefaultEndpointsProtocol=https;AccountName=shop;AccountKey={};Suffix=a.example",
    "BASIC_AUTH": "admin:{}",
    "BUNDLE_GEMS__CONTRIBSYS__COM": "deploy:{}",
    "CELERY_BROKER_URL": "amqp://guest:{}@localhost:5672//",
    "CLOUDINARY_URL": "cloudinary://874837483274837:{}@shop",
    "COMPOSER_AUTH": '{{"github-oauth": {{"git.example": "{}"}}}}',
    "ConnectionStrings__Default": "Server=db;Database=shop;User Id=sa;Password={};",
    "DATABASE_URL": "postgres://app:{}@db:5432/app",
    "DB_CREDENTIALS": '{{"user": "svc", "password": "{}"}}',
    "DOCKER_AUTH_CONFIG": '{{"auths": {{"registry.example": {{"auth": "{}"}}}}}}',
    "GIT_REMOTE": "https://{}@git.example/shop.git",
    "HTTPS_PROXY": "http://me:{}@proxy.example:3128",
    "JAVA_OPTS": "-Xmx1g -Djavax.net.ssl.keyStorePassword={}",
    "JDBC_DATABASE_URL": "jdbc:postgresql://db/shop?user=app&password={}&ssl=true",
    "MAILER_DSN": "smtp://shop:{}@mail.example:587",
    "MONGODB_URI": "mongodb+srv://shop:{}@cluster0.example/?retryWrites=true",
    "MYSQL_DSN": "app:{}@tcp(db:3306)/shop",
    "NEO4J_AUTH": "neo4j/{}",
    "ODBC_CONNECTION": "Driver=SQL Server;UID=sa;PWD={}",
    "OTEL_EXPORTER_OTLP_HEADERS": "x-team={},x-dataset=shop",
    "PIP_INDEX_URL": "https://ci:{}@packages.example/simple",
    "REDIS_URL": "redis://:{}@localhost:6379/0",
    "SENTRY_DSN": "https://{}@errors.example/42",
    "SLACK_WEBHOOK_URL": "https://chat.example/services/T0001/B0002/{}",
    "VCAP_SERVICES": '{{"postgres": [{{"name": "db", "credentials": {{"host": "db", "password": "{}"}}}}]}}',
}


def _of(alphabet: str, length: int) -> Callable[[random.Random], str]:
    return lambda rng: "".join(rng.choices(alphabet, k=length))


_IN_ANY_PLACE = [_of(_ALPHANUMERIC, 20), _of(_ALPHANUMERIC + "-_", 43), _of(string.hexdigits[:16], 32)]
_GENERATORS = [
    *_IN_ANY_PLACE,
    _of(_ALPHANUMERIC, 16),
    _of(string.ascii_lowercase, 16),  # an app password
    _of(string.ascii_uppercase + "234567", 32),
    _of(_ALPHANUMERIC + "!@#$%^&*()-_=+", 20),
    _of(string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50),  # as Django makes them
    lambda rng: base64.b64encode(rng.randbytes(32)).decode(),
    lambda rng: str(uuid.UUID(bytes=rng.randbytes(16), version=4)),
]


class Planted(NamedTuple):
    name: str
    value: str
    secret: str


def planted(seed: int) -> Iterator[Planted]:
    """Give each variable a value with a secret of realistic strength."""
    rng = random.Random(seed)
    for name in _NAMES.split():
        yield Planted(name, secret := rng.choice(_GENERATORS)(rng), secret)
    for name, template in _TEMPLATES.items():
        yield Planted(name, template.format(secret := rng.choice(_IN_ANY_PLACE)(rng)), secret)


def usual_variables() -> dict[str, str]:
    """Give about as many secrets as a developer's shell has: ten."""
    return {each.name: each.value for each in random.Random(0).sample(list(planted(0)), 10)}


# Written after each stack's own example, with the weak passwords that people keep for development.
ENV_FILES = {
    "Django": """
        DEBUG=True SECRET_KEY=changeme DJANGO_SETTINGS_MODULE=config.settings.local ALLOWED_HOSTS=localhost,127.0.0.1
        DATABASE_URL=postgres://django:django@db:5432/django POSTGRES_USER=debug POSTGRES_PASSWORD=debug
        DJANGO_SUPERUSER_PASSWORD=admin EMAIL_HOST_PASSWORD=password SESSION_COOKIE_NAME=sessionid
        SESSION_COOKIE=sessionid CSRF_COOKIE_SECURE=False PASSWORD_HASHER=argon2 PASSWORD_RESET_TIMEOUT=3600
        CELERY_FLOWER_PASSWORD=python CELERY_BROKER_URL=amqp://guest:guest@rabbitmq:5672//
    """,
    "Rails": """
        RAILS_ENV=development RAILS_MASTER_KEY= SECRET_KEY_BASE=development DATABASE_USER=rails
        DATABASE_PASSWORD=rails DATABASE_URL=mysql2://root:root@127.0.0.1/app_test REDIS_URL=redis://localhost:6379/0
        SIDEKIQ_PASSWORD=sidekiq AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test SMTP_AUTH=plain
        DEVISE_SECRET_KEY=secret CACHE_KEY=bundler-v2
    """,
    "Laravel": """
        APP_NAME=Laravel APP_ENV=local APP_KEY= DB_DATABASE=laravel DB_USERNAME=sail DB_PASSWORD=password
        REDIS_PASSWORD=null MAIL_PASSWORD=null BCRYPT_ROUNDS=12 SESSION_COOKIE=laravel_session PUSHER_APP_KEY=app-key
        PUSHER_APP_SECRET=app-secret MEILISEARCH_KEY=masterKey AWS_SECRET_ACCESS_KEY= DB_ROOT_PASSWORD=homestead
        AUTH_GUARD=web AUTH_PASSWORD_BROKER=users AUTH_PASSWORD_RESET_TOKEN_TABLE=password_reset_tokens
    """,
    "Next.js": """
        NODE_ENV=development NEXTAUTH_URL=http://localhost:3000 NEXTAUTH_SECRET=secret AUTH_SECRET=your-secret-here
        AUTH_TRUST_HOST=true DATABASE_URL=postgresql://postgres:postgres@localhost:5432/nextjs?schema=public
        GITHUB_CLIENT_SECRET=github STRIPE_SECRET_KEY=sk_test_ PREVIEW_SECRET=preview REVALIDATE_TOKEN=webpack
        NEXT_PUBLIC_POSTHOG_KEY=posthog ACCESS_TOKEN_EXPIRE_MINUTES=11520 JWT_ALGORITHM=HS256 JIRA_PROJECT_KEY=PLATFORM
    """,
    "Airflow": """
        AIRFLOW_UID=50000 AIRFLOW__CORE__FERNET_KEY= _AIRFLOW_WWW_USER_USERNAME=airflow
        _AIRFLOW_WWW_USER_PASSWORD=airflow POSTGRES_PASSWORD=airflow AIRFLOW__WEBSERVER__SECRET_KEY=temporary_key
        AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=postgresql+psycopg2://airflow:airflow@postgres/airflow
        AIRFLOW__CELERY__BROKER_URL=redis://:@redis:6379/0
        AIRFLOW__API__AUTH_BACKENDS=airflow.api.auth.backend.basic_auth,airflow.api.auth.backend.session
        AIRFLOW__SECRETS__BACKEND=airflow.secrets.local_filesystem.LocalFilesystemBackend
    """,
    "Compose": """
        COMPOSE_PROJECT_NAME=docker POSTGRES_PASSWORD=example MYSQL_ROOT_PASSWORD=mysql MYSQL_USER=python3
        MYSQL_PASSWORD=python3 MONGO_INITDB_ROOT_PASSWORD=123456 MINIO_ROOT_PASSWORD=minioadmin ELASTIC_PASSWORD=elastic
        RABBITMQ_DEFAULT_PASS=guest GF_SECURITY_ADMIN_PASSWORD=grafana KEYCLOAK_ADMIN_PASSWORD=docker
        WORDPRESS_DB_PASSWORD=wordpress NEO4J_AUTH=neo4j/password POSTGRES_HOST_AUTH_METHOD=scram-sha-256
        POSTGRES_PASSWORD_FILE=/run/secrets/db_password SSH_KEY=id_ed25519 ORACLE_PWD=ubuntu
    """,
}


ANNOUNCES_SECRET = re.compile(rb"(?i)(?:(?:password|secret|token)\W*[=:]\W*|://[^/\s]*:)\Z")  # what stands before one


def public_logs() -> list[Path]:
    folders = ("logs", "failures", "regressions", "languages")
    return [path for folder in folders for path in shared_files(folder) if path.name != "signals.json"]


def env_file(stack: str) -> str:
    return "".join(f"{line}\n" for line in ENV_FILES[stack].split())
