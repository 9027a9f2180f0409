/* Signature Version 4, in the Authorization header or in the query of a presigned URL. */
#pragma once

#include "net/http_request.h"
#include "protocol/sqs/digest.h"
#include "protocol/sqs/fault.h"

/* What a request says of its signature. It borrows from the request. Free `decoded`. */
struct sqs_signature {
    struct slice key_id;
    struct slice scope; /* as in 20240131/us-east-1/sqs/aws4_request */
    struct slice region;
    struct slice time; /* as in 20240131T120000Z */
    struct slice headers;
    struct slice value;
    struct slice lifetime; /* of a presigned URL, in seconds */
    bool is_presigned;
    struct buffer decoded;
};

/* Checks its form, and its time against `now`. */
bool sqs_signature_read(struct sqs_signature *signature, const struct http_request *request, int64_t now,
                        struct sqs_fault *fault);

bool sqs_signature_verify(const struct sqs_signature *signature, const struct http_request *request,
                          struct slice secret, struct sqs_digests *digests, struct sqs_fault *fault);

/* Appends `text` with all but letters, digits and "-._~" as %XX, and '/' too unless it `is_path`. */
void sqs_percent_encode(struct buffer *out, struct slice text, bool is_path);
