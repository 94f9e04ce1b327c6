AWSTemplateFormatVersion: "2010-09-09"
Description: One stage of feeddock, less the functions, their triggers and the API, which Chalice makes.

Parameters:
  Stage:
    Type: String
    AllowedPattern: "[a-z][a-z0-9]{0,19}"
  BucketName:
    Type: String
    Description: Also the start of the name of each of the stage's secrets.
  KeptBucket:
    Type: String
    AllowedValues: ["yes", "no"]
    Default: "no"
    Description: Whether the bucket is left from an earlier stack of this stage.
  AlertEmail:
    Type: String
    Default: ""
  FixedAddress:
    Type: String
    AllowedValues: ["yes", "no"]
    Default: "no"
    Description: Whether the functions run in a VPC, behind one outgoing address.
  LogDays:
    Type: Number
    Default: 90

Conditions:
  NewBucket: !Equals [!Ref KeptBucket, "no"]
  HasEmail: !Not [!Equals [!Ref AlertEmail, ""]]
  InVpc: !Equals [!Ref FixedAddress, "yes"]

Resources:
  # ---- Data

  Bucket:
    Type: AWS::S3::Bucket
    Condition: NewBucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Ref BucketName
      VersioningConfiguration: {Status: Enabled}
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      CorsConfiguration:
        # The console uses signed links, from the gateway, a custom domain or a laptop. An origin gains nothing without one.
        CorsRules:
          - AllowedOrigins: ["*"]
            AllowedMethods: [GET, PUT]
            AllowedHeaders: ["*"]
            MaxAge: 3600
      LifecycleConfiguration:
        Rules:
          - Id: expire-exports
            Status: Enabled
            Prefix: exports/
            ExpirationInDays: 2
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: expire-export-requests
            Status: Enabled
            Prefix: export-requests/
            ExpirationInDays: 2
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: expire-prepare-requests
            Status: Enabled
            Prefix: prepare-requests/
            ExpirationInDays: 2
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: expire-uploads
            Status: Enabled
            Prefix: uploads/
            ExpirationInDays: 2
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: expire-outages
            Status: Enabled
            Prefix: outages/
            ExpirationInDays: 30
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          # Glacier Instant Retrieval can be read at once, so retry and download work on old files.
          - Id: cool-processed
            Status: Enabled
            Prefix: processed/
            Transitions: [{StorageClass: GLACIER_IR, TransitionInDays: 90}]
          - Id: cool-failed
            Status: Enabled
            Prefix: failed/
            Transitions: [{StorageClass: GLACIER_IR, TransitionInDays: 90}]
          - Id: tidy
            Status: Enabled
            ExpiredObjectDeleteMarker: true
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 2}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: NewBucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/*
            Condition:
              Bool: {aws:SecureTransport: "false"}

  MongoDbUri:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub ${BucketName}/mongodb-uri
      Description: The MongoDB URI. Its value is put in after the stack is made, so that no template or event holds it.

  # ---- One log and one role for each function

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/feeddock-${Stage}
      RetentionInDays: !Ref LogDays

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub feeddock-${Stage}-api
      Description: Answers queries, and queues uploads, actions and exports.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/feeddock-${Stage}:*
              - Sid: ReadWhatItLinksToOrCopies
                Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion, s3:GetObjectTagging, s3:GetObjectVersionTagging]
                Resource:
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing-notes/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/processed/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/failed/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/held/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/uploads/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/exports/*
              - Sid: Write
                Effect: Allow
                Action: [s3:PutObject, s3:PutObjectTagging, s3:AbortMultipartUpload]
                Resource:
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing-notes/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/uploads/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/exports/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/export-requests/*
              - Sid: RemoveConfirmedUploadsAndDoubledLandings
                Effect: Allow
                Action: s3:DeleteObjectVersion
                Resource:
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing-notes/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/uploads/*

  PullLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/feeddock-${Stage}-pull
      RetentionInDays: !Ref LogDays

  PullRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub feeddock-${Stage}-pull
      Description: Lands partners' files. No other role can read their credentials.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/feeddock-${Stage}-pull:*
              - Sid: Land
                Effect: Allow
                Action: [s3:PutObject, s3:AbortMultipartUpload, s3:DeleteObjectVersion]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing/*
              - Sid: NoteWhatItLands
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObjectVersion]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing-notes/*
              - Sid: ReadPartnersCredentials
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${BucketName}/feeds/*

  LoadLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/feeddock-${Stage}-load
      RetentionInDays: !Ref LogDays

  LoadRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub feeddock-${Stage}-load
      Description: Loads what lands, and archives it.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/feeddock-${Stage}-load:*
              - Sid: OpenEncryptedFiles
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${BucketName}/pgp/*
              - Sid: SignWebhooks
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${BucketName}/webhooks/*

  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/feeddock-${Stage}-sweep
      RetentionInDays: !Ref LogDays

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub feeddock-${Stage}-sweep
      Description: Finishes what is left, and tidies up.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/feeddock-${Stage}-sweep:*
              - Sid: OpenEncryptedFiles
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${BucketName}/pgp/*
              - Sid: SignWebhooks
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${BucketName}/webhooks/*
              - Sid: RemoveWhatHasExpired
                Effect: Allow
                Action: s3:DeleteObjectVersion
                Resource:
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/uploads/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/exports/*
              - Sid: RestartExports
                Effect: Allow
                Action: s3:PutObject
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/export-requests/*

  PrepareLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/feeddock-${Stage}-prepare
      RetentionInDays: !Ref LogDays

  PrepareRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub feeddock-${Stage}-prepare
      Description: Reads large files ahead of their turn. It cannot reach the database.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/feeddock-${Stage}-prepare:*
              - Sid: OpenEncryptedFiles
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${BucketName}/pgp/*
              - Sid: ListNames
                Effect: Allow
                Action: [s3:ListBucket, s3:ListBucketVersions]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}
              - Sid: ReadWhatWaits
                Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource:
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing/*
                  - !Sub arn:${AWS::Partition}:s3:::${BucketName}/held/*
              - Sid: TakeRequests
                Effect: Allow
                Action: [s3:GetObject, s3:DeleteObjectVersion]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/prepare-requests/*
              - Sid: SaveParts
                Effect: Allow
                Action: [s3:PutObject, s3:AbortMultipartUpload, s3:DeleteObjectVersion]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/staged/*/prepared-*

  ExportLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/feeddock-${Stage}-export
      RetentionInDays: !Ref LogDays

  ExportRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub feeddock-${Stage}-export
      Description: Writes large answers.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/feeddock-${Stage}-export:*
              - Sid: WriteAndJoinParts
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:AbortMultipartUpload]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/exports/*
              - Sid: TakeRequests
                Effect: Allow
                Action: [s3:PutObject, s3:DeleteObjectVersion]
                Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/export-requests/*

  CommonRights:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: common
      Roles: [!Ref ApiRole, !Ref PullRole, !Ref LoadRole, !Ref SweepRole, !Ref ExportRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ReadTheDatabaseUri
            Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${BucketName}/mongodb-uri-*
          - Sid: ReadTheFeedsFile
            Effect: Allow
            Action: s3:GetObject
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/config/feeds.toml
          # Without s3:ListBucket, S3 calls an object that is gone forbidden, not missing.
          - Sid: ListNames
            Effect: Allow
            Action: [s3:ListBucket, s3:ListBucketVersions]
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}

  LoadingRights:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: loading
      Roles: [!Ref LoadRole, !Ref SweepRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Read
            Effect: Allow
            Action: [s3:GetObject, s3:GetObjectVersion, s3:GetObjectTagging, s3:GetObjectVersionTagging]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/processed/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/failed/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/held/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/uploads/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/staged/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing-notes/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/ledger/newest/*
          - Sid: Archive
            Effect: Allow
            Action: [s3:PutObject, s3:PutObjectTagging, s3:AbortMultipartUpload]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/processed/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/failed/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/held/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/outages/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/ledger/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/staged/*
          - Sid: HandOverWorkbooksOfEncryptedFiles
            Effect: Allow
            Action: [s3:PutObject, s3:AbortMultipartUpload]
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/exports/answers/*
          - Sid: RemoveWhatIsArchivedElsewhere
            Effect: Allow
            Action: s3:DeleteObjectVersion
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/held/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/ledger/newest/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/landing-notes/*
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/staged/*
          - Sid: StartPreparers
            Effect: Allow
            Action: [s3:PutObject, s3:AbortMultipartUpload]
            Resource: !Sub arn:${AWS::Partition}:s3:::${BucketName}/prepare-requests/*
          - Sid: Alert
            Effect: Allow
            Action: sns:Publish
            Resource: !Ref Alerts

  # ---- Alerts

  Alerts:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub feeddock-${Stage}-alerts

  AlertsByEmail:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties:
      TopicArn: !Ref Alerts
      Protocol: email
      Endpoint: !Ref AlertEmail

  ApiErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-api-errors
      AlarmDescription: The API answered with a server error. Look in its log for the request id.
      Namespace: AWS/ApiGateway
      MetricName: 5XXError
      Dimensions: [{Name: ApiName, Value: feeddock}, {Name: Stage, Value: !Ref Stage}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  PullErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-pull-errors
      AlarmDescription: The pull function failed or ran out of time. Look in its log, and run `feeddock check`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Sub "feeddock-${Stage}-pull"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  LoadErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-load-errors
      AlarmDescription: The load function failed or ran out of time. Look in its log, and run `feeddock check`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Sub "feeddock-${Stage}-load"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  SweepErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-sweep-errors
      AlarmDescription: The sweep function failed or ran out of time. Look in its log, and run `feeddock check`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Sub "feeddock-${Stage}-sweep"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  ExportErrors:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-export-errors
      AlarmDescription: The export function failed or ran out of time. Look in its log, and run `feeddock check`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Sub "feeddock-${Stage}-export"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  SweepStopped:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-sweep-stopped
      AlarmDescription: No sweep has reached the database for 15 minutes, so no other alert can be sent.
      Namespace: feeddock
      MetricName: Sweeps
      Dimensions: [{Name: service, Value: !Sub "feeddock-${Stage}"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alerts]

  PullStopped:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-pull-stopped
      AlarmDescription: The pull has not started for 15 minutes. Check its schedule and the account's concurrency.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Sub "feeddock-${Stage}-pull"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alerts]

  Backlog:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub feeddock-${Stage}-backlog
      AlarmDescription: A delivery has waited for over an hour. `feeddock deliveries` shows the queue.
      Namespace: feeddock
      MetricName: OldestWaitingSeconds
      Dimensions: [{Name: service, Value: !Sub "feeddock-${Stage}"}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alerts]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub feeddock-${Stage}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "properties": {"title": "Files", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["feeddock", "FilesLanded", "service", "feeddock-${Stage}"],
            ["feeddock", "FilesLoaded", "service", "feeddock-${Stage}"],
            ["feeddock", "FilesHeld", "service", "feeddock-${Stage}"],
            ["feeddock", "FilesFailed", "service", "feeddock-${Stage}"],
            ["feeddock", "FeedErrors", "service", "feeddock-${Stage}"]]}},
          {"type": "metric", "width": 12, "properties": {"title": "Rows", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["feeddock", "RowsRead", "service", "feeddock-${Stage}"],
            ["feeddock", "RowsRejected", "service", "feeddock-${Stage}"]]}},
          {"type": "metric", "width": 12, "properties": {"title": "Backlog", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["feeddock", "Waiting", "service", "feeddock-${Stage}"],
            ["feeddock", "OldestWaitingSeconds", "service", "feeddock-${Stage}"]]}},
          {"type": "metric", "width": 12, "properties": {"title": "Requests", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/ApiGateway", "Count", "ApiName", "feeddock", "Stage", "${Stage}"],
            ["AWS/ApiGateway", "4XXError", "ApiName", "feeddock", "Stage", "${Stage}"],
            ["AWS/ApiGateway", "5XXError", "ApiName", "feeddock", "Stage", "${Stage}"]]}},
          {"type": "metric", "width": 12, "properties": {"title": "Latency", "region": "${AWS::Region}", "stat": "p95", "metrics": [
            ["AWS/ApiGateway", "Latency", "ApiName", "feeddock", "Stage", "${Stage}"]]}},
          {"type": "metric", "width": 12, "properties": {"title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Errors", "FunctionName", "feeddock-${Stage}"],
            ["AWS/Lambda", "Errors", "FunctionName", "feeddock-${Stage}-pull"],
            ["AWS/Lambda", "Errors", "FunctionName", "feeddock-${Stage}-load"],
            ["AWS/Lambda", "Errors", "FunctionName", "feeddock-${Stage}-sweep"],
            ["AWS/Lambda", "Errors", "FunctionName", "feeddock-${Stage}-export"]]}},
          {"type": "metric", "width": 12, "properties": {"title": "Throttled invocations", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Throttles", "FunctionName", "feeddock-${Stage}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "feeddock-${Stage}-pull"],
            ["AWS/Lambda", "Throttles", "FunctionName", "feeddock-${Stage}-load"],
            ["AWS/Lambda", "Throttles", "FunctionName", "feeddock-${Stage}-sweep"],
            ["AWS/Lambda", "Throttles", "FunctionName", "feeddock-${Stage}-export"]]}},
          {"type": "metric", "width": 12, "properties": {"title": "Longest invocation", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/Lambda", "Duration", "FunctionName", "feeddock-${Stage}"],
            ["AWS/Lambda", "Duration", "FunctionName", "feeddock-${Stage}-pull"],
            ["AWS/Lambda", "Duration", "FunctionName", "feeddock-${Stage}-load"],
            ["AWS/Lambda", "Duration", "FunctionName", "feeddock-${Stage}-sweep"],
            ["AWS/Lambda", "Duration", "FunctionName", "feeddock-${Stage}-export"]]}}
        ]}

  # ---- The fixed outgoing address

  Vpc:
    Type: AWS::EC2::VPC
    Condition: InVpc
    Properties:
      CidrBlock: 10.83.0.0/16
      EnableDnsSupport: true
      EnableDnsHostnames: true

  Internet:
    Type: AWS::EC2::InternetGateway
    Condition: InVpc

  InternetLink:
    Type: AWS::EC2::VPCGatewayAttachment
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc
      InternetGatewayId: !Ref Internet

  Address:
    Type: AWS::EC2::EIP
    Condition: InVpc
    DependsOn: InternetLink
    Properties:
      Domain: vpc

  Nat:
    Type: AWS::EC2::NatGateway
    Condition: InVpc
    Properties:
      AllocationId: !GetAtt Address.AllocationId
      SubnetId: !Ref PublicSubnet

  PublicRoutes:
    Type: AWS::EC2::RouteTable
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc

  PublicWayOut:
    Type: AWS::EC2::Route
    Condition: InVpc
    DependsOn: InternetLink
    Properties:
      RouteTableId: !Ref PublicRoutes
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: !Ref Internet

  PrivateRoutes:
    Type: AWS::EC2::RouteTable
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc

  PrivateWayOut:
    Type: AWS::EC2::Route
    Condition: InVpc
    Properties:
      RouteTableId: !Ref PrivateRoutes
      DestinationCidrBlock: 0.0.0.0/0
      NatGatewayId: !Ref Nat

  PublicSubnet:
    Type: AWS::EC2::Subnet
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.83.0.0/24
      AvailabilityZone: !Select [0, !GetAZs ""]

  PublicRouting:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: InVpc
    Properties:
      SubnetId: !Ref PublicSubnet
      RouteTableId: !Ref PublicRoutes

  FirstSubnet:
    Type: AWS::EC2::Subnet
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.83.1.0/24
      AvailabilityZone: !Select [0, !GetAZs ""]

  FirstRouting:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: InVpc
    Properties:
      SubnetId: !Ref FirstSubnet
      RouteTableId: !Ref PrivateRoutes

  SecondSubnet:
    Type: AWS::EC2::Subnet
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.83.2.0/24
      AvailabilityZone: !Select [1, !GetAZs ""]

  SecondRouting:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: InVpc
    Properties:
      SubnetId: !Ref SecondSubnet
      RouteTableId: !Ref PrivateRoutes

  # It is free, and the NAT gateway charges for each byte.
  S3Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc
      VpcEndpointType: Gateway
      ServiceName: !Sub com.amazonaws.${AWS::Region}.s3
      RouteTableIds: [!Ref PrivateRoutes]

  Outbound:
    Type: AWS::EC2::SecurityGroup
    Condition: InVpc
    Properties:
      VpcId: !Ref Vpc
      GroupDescription: Nothing in. Any port out, because passive FTP picks its own.

  VpcRights:
    Type: AWS::IAM::Policy
    Condition: InVpc
    Properties:
      PolicyName: vpc
      Roles: [!Ref ApiRole, !Ref PullRole, !Ref LoadRole, !Ref SweepRole, !Ref PrepareRole, !Ref ExportRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: LambdaJoinsTheVpc
            Effect: Allow
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          # Only a call from a function's own code carries this key.
          - Sid: TheCodeDoesNot
            Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition:
              ArnLike: {lambda:SourceFunctionArn: "arn:*:lambda:*:*:function:*"}

Outputs:
  BucketName:
    Value: !Ref BucketName
  MongoDbSecret:
    Value: !Sub ${BucketName}/mongodb-uri
  AlertTopic:
    Value: !Ref Alerts
  ApiRole:
    Value: !GetAtt ApiRole.Arn
  PullRole:
    Value: !GetAtt PullRole.Arn
  LoadRole:
    Value: !GetAtt LoadRole.Arn
  SweepRole:
    Value: !GetAtt SweepRole.Arn
  PrepareRole:
    Value: !GetAtt PrepareRole.Arn
  ExportRole:
    Value: !GetAtt ExportRole.Arn
  OutgoingAddress:
    Condition: InVpc
    Value: !Ref Address
  Subnets:
    Condition: InVpc
    Value: !Join [",", [!Ref FirstSubnet, !Ref SecondSubnet]]
  SecurityGroup:
    Condition: InVpc
    Value: !GetAtt Outbound.GroupId
