/** Marks an intended difference from ActiveMQ. checks.py reads it from the source, so keep it on one line. */
@interface PlaitmqOnly {
    /** What ActiveMQ does instead. */
    String value();
}
