"""Where a bucket's upload links lead. It is worked out here because importing boto3 would slow the page down."""

from urllib.parse import urlsplit


def bucket_origins(bucket: str | None, endpoint: str | None, region: str | None) -> list[str]:
    """Sources for a content security policy. A folder needs none: its links lead to the page's own server."""
    if not (bucket and bucket.startswith("s3://")):
        return []
    name = bucket.removeprefix("s3://").rstrip("/")
    if endpoint:
        url = urlsplit(endpoint)
        return [f"{url.scheme}://{url.netloc}"]
    if region is None:
        # Lambda always sets it. On a laptop it may be in a profile, which only boto3 reads.
        return ["https://*.amazonaws.com"]
    hosts = (
        [f"s3.{region}.amazonaws.com.cn"]
        if region.startswith("cn-")
        else [f"s3.{region}.amazonaws.com", "s3.amazonaws.com"]
    )
    # A name with dots would not match S3's certificate, so it goes in the path.
    return [f"https://{host}/{name}/" if "." in name else f"https://{name}.{host}" for host in hosts]
